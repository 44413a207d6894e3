//! The node's own log: one line for each event on standard error, as text or JSON.

use std::fmt;
use std::io::{self, IsTerminal};

use carril_metadata::settings::{LogFormat, LogLevel, Settings};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, dispatcher};
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::SubscriberExt;

use crate::printing::Escaped;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Plain,
    Coloured,
    Json,
}

/// Starts logging. Call it once.
pub fn init(settings: &Settings) {
    let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let style = match settings.log_format {
        LogFormat::Json => Style::Json,
        LogFormat::Text if wants_colour && io::stderr().is_terminal() => Style::Coloured,
        LogFormat::Text => Style::Plain,
    };
    let logger = logger(style, settings.log_level, io::stderr);
    dispatcher::set_global_default(logger).expect("logging is started once");
}

fn logger<W>(style: Style, level: LogLevel, writer: W) -> Dispatch
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let filtered = tracing_subscriber::registry().with(filter(level));
    // Reporting a failed write on standard error would panic when that is the closed pipe.
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).log_internal_errors(false);
    if style == Style::Json {
        return filtered.with(lines.json().flatten_event(true).with_span_list(false)).into();
    }
    let fields = debug_fn(write_field).delimited(" ");
    let text = lines.with_ansi(style == Style::Coloured).with_target(false).fmt_fields(fields);
    filtered.with(text).into()
}

/// openraft logs an absent peer as an error several times a second. The quorum reports what matters.
fn filter(level: LogLevel) -> Targets {
    let (ours, openraft) = match level {
        LogLevel::Error => (LevelFilter::ERROR, LevelFilter::OFF),
        LogLevel::Warn => (LevelFilter::WARN, LevelFilter::OFF),
        LogLevel::Info => (LevelFilter::INFO, LevelFilter::OFF),
        LogLevel::Debug => (LevelFilter::DEBUG, LevelFilter::INFO),
        LogLevel::Trace => (LevelFilter::TRACE, LevelFilter::TRACE),
    };
    Targets::new().with_default(ours).with_target("openraft", openraft)
}

fn write_field(out: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    if field.name() != "message" {
        write!(out, "{field}=")?;
    }
    write!(out, "{}", Escaped(format_args!("{value:?}")))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tracing::{debug, error, info};

    use super::*;

    const FORGERY: &str = "app\n2026 ERROR forged \u{1b}[2J\u{202e}";

    fn logged(style: Style, level: LogLevel, events: impl FnOnce()) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        dispatcher::with_default(&logger(style, level, Arc::new(file.reopen().unwrap())), events);
        std::fs::read_to_string(file.path()).unwrap()
    }

    #[test]
    fn a_client_s_text_cannot_forge_a_line_or_steer_the_terminal() {
        let text = logged(Style::Plain, LogLevel::Info, || {
            let _span = tracing::info_span!("connection", client = %FORGERY).entered();
            info!(shown = %FORGERY, quoted = FORGERY, "hello {FORGERY}");
        });
        assert_eq!(text.matches(r"app\n2026 ERROR forged \u{1b}[2J\u{202e}").count(), 4, "{text}");
        assert!(!text.trim_end().contains(char::is_control), "{text}");
    }

    #[test]
    fn a_text_line_has_the_level_the_message_and_the_fields() {
        let event = || info!(port = 9092, topic = "orders", "listening");
        let text = logged(Style::Plain, LogLevel::Info, event);
        assert!(text.ends_with(" INFO listening port=9092 topic=\"orders\"\n"), "{text}");
        assert!(logged(Style::Coloured, LogLevel::Info, event).contains('\u{1b}'));
    }

    #[test]
    fn a_json_line_is_one_flat_object() {
        let text = logged(Style::Json, LogLevel::Info, || {
            info!(port = 9092, client = FORGERY, "listening")
        });
        assert_eq!(text.lines().count(), 1);
        let line: serde_json::Value = serde_json::from_str(&text).unwrap();
        assert_eq!(line["level"], "INFO");
        assert_eq!(line["message"], "listening");
        assert_eq!(line["port"], 9092);
        assert_eq!(line["client"], FORGERY);
    }

    #[test]
    fn details_and_openraft_are_heard_only_when_debugging() {
        let events = || {
            debug!("detail");
            error!(target: "openraft::replication", "unreachable");
        };
        assert_eq!(logged(Style::Plain, LogLevel::Info, events), "");
        assert_eq!(logged(Style::Plain, LogLevel::Debug, events).lines().count(), 2);
    }
}
