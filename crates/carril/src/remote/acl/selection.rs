//! The flags that say which ACLs are meant. The shorthands are those of `kafka-acls.sh`.

use carril_http::acls::{Acl, AclQuery, word};
use carril_metadata::access::Operation::{self, All, Create, Describe, Read, Write};
use carril_metadata::access::{Pattern, Permission, ResourceKind, WILDCARD};
use carril_security::Resource;
use clap::Args;

use crate::remote::RemoteError;

#[derive(Debug, Args)]
pub(super) struct Selection {
    /// A user, as alice or User:alice; '*' is everyone
    #[arg(long, value_name = "NAME")]
    principal: Option<String>,
    /// read, write, create, delete, alter, describe, describe-configs, alter-configs, all and more
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = operation)]
    operation: Vec<Operation>,
    /// Write, describe and create on the topics; write and describe on the transactional ids
    #[arg(long, requires = "topic", conflicts_with_all = ["operation", "cluster", "deny"])]
    producer: bool,
    /// Read and describe on the topics; read on the groups
    #[arg(long, requires = "topic", requires = "group")]
    #[arg(conflicts_with_all = ["operation", "cluster", "deny"])]
    consumer: bool,
    /// ACLs that deny, which beat those that allow
    #[arg(long)]
    deny: bool,
    /// Only from this IP address or network [default: any]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<String>,

    /// A topic; '*' is every one. Can be repeated
    #[arg(long, value_name = "NAME", help_heading = "Resources")]
    topic: Vec<String>,
    /// A consumer group, likewise
    #[arg(long, value_name = "ID", help_heading = "Resources")]
    group: Vec<String>,
    /// A transactional id, likewise
    #[arg(long, value_name = "ID", help_heading = "Resources")]
    transactional_id: Vec<String>,
    /// The cluster
    #[arg(long, help_heading = "Resources")]
    cluster: bool,
    /// The names are prefixes
    #[arg(long, help_heading = "Resources")]
    prefixed: bool,
}

/// One question for the node, and the operations to keep of its answer.
pub(super) struct Lookup {
    pub query: AclQuery,
    /// All, if there is none.
    operations: Vec<Operation>,
}

impl Selection {
    /// Those to add.
    pub fn acls(&self) -> Result<Vec<Acl>, RemoteError> {
        let principal = self.principal().ok_or_else(|| usage("say for whom, with --principal"))?;
        let mut acls = Vec::new();
        for resource in self.resources() {
            let operations = self.operations(resource)?;
            check(resource, &operations)?;
            acls.extend(operations.into_iter().map(|operation| Acl {
                principal: principal.clone(),
                permission: word(self.permission()),
                resource_type: word(resource.kind()),
                name: resource.name().to_owned(),
                pattern: word(self.pattern(resource)),
                operation: word(operation),
                host: self.host.as_deref().unwrap_or(WILDCARD).to_owned(),
            }));
        }
        if acls.is_empty() {
            return Err(usage(
                "say on what, with --topic, --group, --transactional-id or --cluster",
            ));
        }
        Ok(acls)
    }

    pub fn to_list(&self) -> Result<Vec<Lookup>, RemoteError> {
        let mut lookups = self.lookups()?;
        for Lookup { query, .. } in &mut lookups {
            query.permission.take_if(|_| !self.deny);
            if query.pattern == Some(word(Pattern::Literal)) {
                query.pattern = Some("match".into());
            }
        }
        Ok(lookups)
    }

    pub fn to_remove(&self) -> Result<Vec<Lookup>, RemoteError> {
        if self.principal.is_none() && self.resources().next().is_none() {
            return Err(usage("say which, with --principal or a resource such as --topic"));
        }
        self.lookups()
    }

    fn lookups(&self) -> Result<Vec<Lookup>, RemoteError> {
        let any = || AclQuery {
            principal: self.principal(),
            permission: Some(word(self.permission())),
            host: self.host.clone(),
            pattern: self.prefixed.then(|| word(Pattern::Prefixed)),
            ..AclQuery::default()
        };
        if self.resources().next().is_none() {
            return Ok(vec![Lookup { query: any(), operations: self.operation.clone() }]);
        }
        let lookup = |resource: Resource<'_>| {
            let query = AclQuery {
                resource_type: Some(word(resource.kind())),
                name: Some(resource.name().to_owned()),
                pattern: Some(word(self.pattern(resource))),
                ..any()
            };
            Ok(Lookup { query, operations: self.operations(resource)? })
        };
        self.resources().map(lookup).collect()
    }

    fn resources(&self) -> impl Iterator<Item = Resource<'_>> {
        let topics = self.topic.iter().map(|name| Resource::Topic(name));
        let groups = self.group.iter().map(|id| Resource::Group(id));
        let ids = self.transactional_id.iter().map(|id| Resource::TransactionalId(id));
        topics.chain(groups).chain(ids).chain(self.cluster.then_some(Resource::Cluster))
    }

    fn operations(&self, resource: Resource<'_>) -> Result<Vec<Operation>, RemoteError> {
        let (of_producer, of_consumer): (&[_], &[_]) = match resource.kind() {
            ResourceKind::Topic => (&[Write, Describe, Create], &[Read, Describe]),
            ResourceKind::Group => (&[], &[Read]),
            _ => (&[Write, Describe], &[]),
        };
        let mut operations = self.operation.clone();
        operations.extend(of_producer.iter().filter(|_| self.producer));
        operations.extend(of_consumer.iter().filter(|_| self.consumer));
        operations.sort();
        operations.dedup();
        if operations.is_empty() && (self.producer || self.consumer) {
            let role = if self.producer { "--producer" } else { "--consumer" };
            return Err(usage(format!("{role} gives nothing on {resource}")));
        }
        Ok(operations)
    }

    fn principal(&self) -> Option<String> {
        let name = self.principal.as_deref()?;
        Some(format!("User:{}", name.strip_prefix("User:").unwrap_or(name)))
    }

    fn permission(&self) -> Permission {
        if self.deny { Permission::Deny } else { Permission::Allow }
    }

    fn pattern(&self, resource: Resource<'_>) -> Pattern {
        match resource {
            Resource::Cluster => Pattern::Literal,
            _ if self.prefixed => Pattern::Prefixed,
            _ => Pattern::Literal,
        }
    }
}

impl Lookup {
    pub fn wants(&self, acl: &Acl) -> bool {
        self.operations.is_empty() || self.operations.iter().any(|it| word(it) == acl.operation)
    }
}

/// The node would store an ACL that can never apply, as Kafka does.
fn check(resource: Resource<'_>, operations: &[Operation]) -> Result<(), RemoteError> {
    if operations.is_empty() {
        return Err(usage("say what, with --operation, --producer or --consumer"));
    }
    let known = resource.operations();
    match operations.iter().find(|each| **each != All && !known.contains(each)) {
        None => Ok(()),
        Some(odd) => {
            Err(usage(format!("{resource} has no {}; it has {}", word(odd), names(known))))
        }
    }
}

fn operation(text: &str) -> Result<Operation, String> {
    Operation::from_name(text).ok_or_else(|| format!("it is one of {}", names(Operation::EACH)))
}

fn names(operations: &[Operation]) -> String {
    operations.iter().map(word).collect::<Vec<_>>().join(", ").replace('_', "-")
}

fn usage(message: impl Into<String>) -> RemoteError {
    RemoteError::Usage(message.into())
}
