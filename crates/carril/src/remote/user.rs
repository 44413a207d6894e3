//! `carril user`: creates, lists and deletes users, and changes their passwords.

use std::path::PathBuf;

use carril_http::users::{
    DeletedUser, NewPassword, NewUser, PASSWORD_PATH, Password, USER_PATH, USERS_PATH, User, Users,
};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};

use super::table::table;
use super::terminal::{self, Consent};
use super::{Client, RemoteArgs, RemoteError, fill, present};
use crate::printing::Escaped;

const EXAMPLES: &str = "\
A user logs in with SASL PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, and on the HTTP port. What it may
do is up to `carril acl`. --user and --password-file are your own login, not the new user's.

Examples:
  carril user create alice --user admin
  carril user password alice --new-password-file alice.txt
  printenv ALICES_PASSWORD | carril user create alice
  carril user list
  carril user delete alice --yes";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct UserArgs {
    #[command(subcommand)]
    command: UserCommand,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Debug, Subcommand)]
enum UserCommand {
    /// Create a user with a password
    #[command(after_help = EXAMPLES)]
    Create(PasswordArgs),
    /// Change a user's password
    #[command(after_help = EXAMPLES)]
    Password(PasswordArgs),
    /// Show every user
    List,
    /// Delete a user, and keep its ACLs
    Delete {
        /// The user's name, without User:
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(Debug, Args)]
struct PasswordArgs {
    /// The user's name, without User:
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
    /// Read the new password here [default: a prompt, or standard input]
    #[arg(long, value_name = "FILE")]
    new_password_file: Option<PathBuf>,
    /// Hash it N times, from 4096 to 16384 [default: as before, or 4096]
    #[arg(long, value_name = "N")]
    iterations: Option<u32>,
}

pub fn run(UserArgs { command, remote }: UserArgs) -> Result<(), RemoteError> {
    let (node, args) = (Client::new(&remote)?, &remote);
    match command {
        UserCommand::Create(new) => {
            let NewPassword { password, iterations } = new.read()?;
            let request = node.post(USERS_PATH, NewUser { name: new.name, password, iterations });
            present(args, &node.call(request)?, created);
        }
        UserCommand::Password(new) => {
            let request = node.put(&fill(PASSWORD_PATH, &new.name), new.read()?);
            present(args, &node.call(request)?, changed);
        }
        UserCommand::List => present(args, &node.call(node.get(USERS_PATH))?, list),
        UserCommand::Delete { name, consent } => {
            consent.ask(&format!("delete user {name}"), None)?;
            present(args, &node.call(node.delete(&fill(USER_PATH, &name)))?, deleted);
        }
    }
    Ok(())
}

impl PasswordArgs {
    fn read(&self) -> Result<NewPassword, RemoteError> {
        let password = terminal::new_password(&self.name, self.new_password_file.as_deref())?;
        Ok(NewPassword { password: Password(password), iterations: self.iterations })
    }
}

fn list(Users { users, configured_admin }: &Users) -> String {
    let admin = configured_admin.iter().map(|name| [name.clone(), "carril.admin.user".into()]);
    let rows: Vec<_> = admin.chain(users.iter().map(row)).collect();
    if rows.is_empty() {
        return "There is no user; `carril user create` makes one.".into();
    }
    table(["USER", "CREDENTIALS"], rows)
}

fn row(User { name, credentials }: &User) -> [String; 2] {
    let each =
        credentials.iter().map(|it| format!("{} ({} iterations)", it.mechanism, it.iterations));
    [name.clone(), each.collect::<Vec<_>>().join(", ")]
}

fn created(User { name, .. }: &User) -> String {
    format!("User {} is created. Give it rights with `carril acl add`.", Escaped(name))
}

fn changed(User { name, .. }: &User) -> String {
    format!("User {} has its new password. Kafka connections that are open stay so.", Escaped(name))
}

fn deleted(DeletedUser { name, .. }: &DeletedUser) -> String {
    format!(
        "User {} is deleted. Its ACLs and its open Kafka connections stay; `carril acl remove` \
         takes their rights away.",
        Escaped(name)
    )
}
