//! ApiVersions: what this broker speaks.

use carril_wire::ErrorCode;
use kafka_protocol::messages::api_versions_response::{
    ApiVersion, FinalizedFeatureKey, SupportedFeatureKey,
};
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use kafka_protocol::protocol::Request;

use super::fields::size;
use super::{APIS, Api};
use crate::access::Rule;
use crate::call::{Answer, Call, Handler};

/// A feature's name and its only level, which no operator has to set.
type Feature = (&'static str, i16);

/// The consumer protocol (KIP-848).
const GROUPS: Feature = ("group.version", 1);
/// Clients that see it finalized use transactions v2 (KIP-890).
const TRANSACTIONS: Feature = ("transaction.version", 2);

impl Handler for ApiVersionsRequest {
    const NAME: &str = "ApiVersions";
    const ACCESS: Rule<Self> = Rule::Open;

    async fn serve(self, call: Call) -> Answer<Self> {
        // Of what several nodes say, a client keeps the features with the highest epoch.
        let epoch = size(call.view().image.version());
        let transactions = call.broker().offers_transactions_v2().then_some(TRANSACTIONS);
        let in_force = [GROUPS].into_iter().chain(transactions);
        Answer::Now(
            ApiVersionsResponse::default()
                .with_api_keys(APIS.iter().map(range).collect())
                .with_supported_features([GROUPS, TRANSACTIONS].map(supported).into())
                .with_finalized_features_epoch(epoch)
                .with_finalized_features(in_force.map(finalized).collect()),
        )
    }

    fn codes(response: &ApiVersionsResponse) -> impl Iterator<Item = i16> {
        [response.error_code].into_iter()
    }

    /// A newer client learns from this which version to ask in.
    fn unsupported() -> Option<ApiVersionsResponse> {
        let own = APIS.iter().filter(|api| api.key == Self::KEY).map(range).collect();
        let response = ApiVersionsResponse::default().with_api_keys(own);
        Some(response.with_error_code(ErrorCode::UnsupportedVersion.code()))
    }
}

fn supported((name, level): Feature) -> SupportedFeatureKey {
    let feature = SupportedFeatureKey::default().with_name(name.into());
    feature.with_min_version(level).with_max_version(level)
}

fn finalized((name, level): Feature) -> FinalizedFeatureKey {
    let feature = FinalizedFeatureKey::default().with_name(name.into());
    feature.with_min_version_level(level).with_max_version_level(level)
}

fn range(api: &Api) -> ApiVersion {
    ApiVersion::default()
        .with_api_key(api.key)
        .with_min_version(api.advertised.min)
        .with_max_version(api.advertised.max)
}
