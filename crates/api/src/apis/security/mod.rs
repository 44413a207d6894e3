//! Requests about who may do what: authentication, ACLs, users and quotas.

mod acl_filters;
mod alter_client_quotas;
mod alter_user_scram_credentials;
mod create_acls;
mod delete_acls;
mod describe_acls;
mod describe_client_quotas;
mod describe_user_scram_credentials;
mod quota_entities;
