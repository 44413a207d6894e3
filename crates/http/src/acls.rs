//! The routes that list, add and remove ACLs.
//!
//! Removal takes the ACLs themselves and no filter, so what goes is what the caller has seen.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use carril_metadata::access::{
    self as stored, AclFilter, Operation, Pattern, PatternFilter, Permission, ResourceKind,
    WILDCARD,
};
use carril_metadata::settings::Quoted;
use carril_wire::Refusal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::access::Visitor;
use crate::failure::Failure;
use crate::lookup::{Body, PATIENCE};

/// GET takes an [`AclQuery`] and answers with [`Acls`]. POST takes [`Acls`] and answers with them.
pub const ACLS_PATH: &str = "/api/v1/acls";
/// POST takes [`Acls`], and answers with those of them that existed.
pub const REMOVE_PATH: &str = "/api/v1/acls/remove";
/// In one request.
pub const MAX_CHANGED: usize = 100;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acls {
    pub acls: Vec<Acl>,
}

/// The words are Kafka's, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acl {
    pub principal: String,
    #[serde(default = "allow")]
    pub permission: String,
    pub resource_type: String,
    pub name: String,
    #[serde(default = "literal")]
    pub pattern: String,
    pub operation: String,
    #[serde(default = "any_host")]
    pub host: String,
}

/// What is left out may be anything.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AclQuery {
    pub principal: Option<String>,
    pub permission: Option<String>,
    pub resource_type: Option<String>,
    pub name: Option<String>,
    /// Also `match`, for every ACL that bears on the resource with that name.
    pub pattern: Option<String>,
    pub operation: Option<String>,
    pub host: Option<String>,
}

pub(crate) async fn list(
    State(site): State<Site>,
    query: Result<Query<AclQuery>, QueryRejection>,
) -> Result<Json<Acls>, Failure> {
    let filter = query?.0.resolve()?;
    site.broker.view().keeps_acls()?;
    let _turn = site.turn_to_scrape().await?;
    let image = site.broker.image();
    Ok(Json(image.acls().picked(&filter).into_iter().cloned().collect()))
}

/// Denials go first, so that a request that fails halfway allows no more than it meant to.
pub(crate) async fn add(
    State(site): State<Site>,
    visitor: Visitor,
    body: Body<Acls>,
) -> Result<Json<Acls>, Failure> {
    let mut acls = body?.0.resolve()?;
    acls.sort_by_key(|acl| acl.permission == Permission::Allow);
    for (done, acl) in acls.iter().enumerate() {
        let added = site.broker.create_acl(visitor.caller(), acl.clone(), PATIENCE).await;
        added.map_err(|refusal| after(done, refusal))?;
    }
    visitor.skip_log();
    Ok(Json(acls.into_iter().collect()))
}

/// Denials go last, for the same reason.
pub(crate) async fn remove(
    State(site): State<Site>,
    visitor: Visitor,
    body: Body<Acls>,
) -> Result<Json<Acls>, Failure> {
    let (mut acls, mut removed) = (body?.0.resolve()?, Vec::new());
    acls.sort_by_key(|acl| acl.permission == Permission::Deny);
    for acl in acls {
        let found = site.broker.delete_acls(visitor.caller(), acl.into(), PATIENCE).await;
        removed.extend(found.map_err(|refusal| after(removed.len(), refusal))?);
    }
    visitor.skip_log();
    Ok(Json(removed.into_iter().collect()))
}

fn after(done: usize, refusal: Refusal) -> Failure {
    match done {
        0 => refusal,
        _ => {
            Refusal::new(refusal.code, format!("{refusal} (after {done} of the changes were made)"))
        }
    }
    .into()
}

impl Acls {
    fn resolve(self) -> Result<Vec<stored::Acl>, Failure> {
        if !(1..=MAX_CHANGED).contains(&self.acls.len()) {
            return Err(Failure::invalid(format!("a request has 1 to {MAX_CHANGED} ACLs")));
        }
        self.acls.into_iter().map(Acl::resolve).collect()
    }
}

impl FromIterator<stored::Acl> for Acls {
    fn from_iter<I: IntoIterator<Item = stored::Acl>>(acls: I) -> Self {
        Self { acls: acls.into_iter().map(Acl::from).collect() }
    }
}

impl Acl {
    fn resolve(self) -> Result<stored::Acl, Failure> {
        Ok(stored::Acl {
            kind: term("resource_type", &self.resource_type, ResourceKind::EACH)?,
            name: self.name,
            pattern: term("pattern", &self.pattern, Pattern::EACH)?,
            principal: self.principal,
            host: self.host,
            operation: term("operation", &self.operation, Operation::EACH)?,
            permission: term("permission", &self.permission, Permission::EACH)?,
        })
    }
}

impl From<stored::Acl> for Acl {
    fn from(acl: stored::Acl) -> Self {
        Self {
            principal: acl.principal,
            permission: word(acl.permission),
            resource_type: word(acl.kind),
            name: acl.name,
            pattern: word(acl.pattern),
            operation: word(acl.operation),
            host: acl.host,
        }
    }
}

impl AclQuery {
    fn resolve(self) -> Result<AclFilter, Failure> {
        fn any<T: Copy + ToString>(
            field: &str,
            given: Option<String>,
            each: &[T],
        ) -> Result<Option<T>, Failure> {
            given.map(|given| term(field, &given, each)).transpose()
        }
        Ok(AclFilter {
            kind: any("resource_type", self.resource_type, ResourceKind::EACH)?,
            name: self.name,
            pattern: match self.pattern.as_deref() {
                None => PatternFilter::Any,
                Some("match") => PatternFilter::Match,
                Some(only) => PatternFilter::Only(term("pattern", only, Pattern::EACH)?),
            },
            principal: self.principal,
            host: self.host,
            operation: any("operation", self.operation, Operation::EACH)?,
            permission: any("permission", self.permission, Permission::EACH)?,
        })
    }
}

/// How the JSON spells one of Kafka's terms.
pub fn word(term: impl ToString) -> String {
    term.to_string().to_ascii_lowercase()
}

fn term<T: Copy + ToString>(field: &str, given: &str, each: &[T]) -> Result<T, Failure> {
    let found = each.iter().copied().find(|&term| word(term).eq_ignore_ascii_case(given));
    found.ok_or_else(|| {
        let words = each.iter().copied().map(word).collect::<Vec<_>>().join(", ");
        Failure::invalid(format!("the {field} is one of {words}, not {}", Quoted(given)))
    })
}

fn allow() -> String {
    word(Permission::Allow)
}

fn literal() -> String {
    word(Pattern::Literal)
}

fn any_host() -> String {
    WILDCARD.to_owned()
}
