//! `carril acl`: adds, lists and removes ACLs.

mod selection;

use std::collections::BTreeSet;

use carril_http::acls::{ACLS_PATH, Acl, Acls, REMOVE_PATH};
use clap::{Args, Subcommand};

use self::selection::{Lookup, Selection};
use super::table::table;
use super::terminal::Consent;
use super::units::count;
use super::{Client, RemoteArgs, RemoteError, present};

/// So many of the longest ACLs fit the body of a request.
const AT_ONCE: usize = 20;

const EXAMPLES: &str = "\
Examples:
  Let alice write to a topic, and bob read every topic and group that begins with shop.:
    carril acl add --principal alice --producer --topic orders
    carril acl add --principal bob --consumer --topic shop. --group shop. --prefixed

  Let a monitor see the cluster from one network, and keep everyone from deleting a topic:
    carril acl add --principal monitor --operation describe --cluster --host 10.0.0.0/8
    carril acl add --principal '*' --deny --operation delete --topic orders

  Show all that bears on a topic, and take away all that alice is allowed:
    carril acl list --topic orders
    carril acl remove --principal alice";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct AclArgs {
    #[command(subcommand)]
    command: AclCommand,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Debug, Subcommand)]
enum AclCommand {
    /// Allow or deny a principal some operations on some resources
    #[command(after_help = EXAMPLES)]
    Add(Selection),
    /// Show the ACLs; for a resource, also the prefixes and wildcards that cover it
    #[command(after_help = EXAMPLES)]
    List(Selection),
    /// Remove the ACLs that match; those that deny go only with --deny
    #[command(after_help = EXAMPLES)]
    Remove {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        consent: Consent,
    },
}

pub fn run(AclArgs { command, remote }: AclArgs) -> Result<(), RemoteError> {
    let (node, args) = (Client::new(&remote)?, &remote);
    match command {
        AclCommand::Add(selection) => {
            let added = change(&node, ACLS_PATH, &selection.acls()?)?;
            present(args, &added, |added| outcome(added, "Added"));
        }
        AclCommand::List(selection) => present(args, &find(&node, selection.to_list()?)?, list),
        AclCommand::Remove { selection, consent } => {
            let found = find(&node, selection.to_remove()?)?;
            if !found.acls.is_empty() {
                let deed = format!("remove {}", count(found.acls.len(), "ACL"));
                consent.ask(&deed, Some(&list(&found)))?;
            }
            let removed = change(&node, REMOVE_PATH, &found.acls)?;
            present(args, &removed, |removed| outcome(removed, "Removed"));
        }
    }
    Ok(())
}

fn find(node: &Client, lookups: Vec<Lookup>) -> Result<Acls, RemoteError> {
    let mut found = BTreeSet::new();
    for lookup in lookups {
        let Acls { acls } = node.call(node.query(ACLS_PATH, &lookup.query))?;
        found.extend(acls.into_iter().filter(|acl| lookup.wants(acl)));
    }
    Ok(Acls { acls: found.into_iter().collect() })
}

fn change(node: &Client, path: &str, acls: &[Acl]) -> Result<Acls, RemoteError> {
    let mut done = Vec::new();
    for some in acls.chunks(AT_ONCE) {
        done.extend(node.call::<Acls>(node.post(path, Acls { acls: some.to_vec() }))?.acls);
    }
    Ok(Acls { acls: done })
}

fn outcome(changed: &Acls, verb: &str) -> String {
    match changed.acls.len() {
        0 => list(changed),
        n => format!("{verb} {}.\n\n{}", count(n, "ACL"), list(changed)),
    }
}

fn list(Acls { acls }: &Acls) -> String {
    if acls.is_empty() {
        return "No ACL matches.".into();
    }
    let row = |acl: &Acl| {
        let Acl { principal, permission, operation, resource_type, name, pattern, host } = acl;
        [principal, permission, operation, resource_type, name, pattern, host].map(String::clone)
    };
    let headings = ["PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "NAME", "PATTERN", "HOST"];
    table(headings, acls.iter().map(row))
}
