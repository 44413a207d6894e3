//! ApiVersions: what this broker speaks.

use carril_wire::ErrorCode;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use kafka_protocol::protocol::Request;

use super::{APIS, Api};
use crate::call::{Answer, Call, Handler};

impl Handler for ApiVersionsRequest {
    const NAME: &str = "ApiVersions";

    async fn serve(self, _: Call) -> Answer<Self> {
        Answer::Now(ApiVersionsResponse::default().with_api_keys(APIS.iter().map(range).collect()))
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

fn range(api: &Api) -> ApiVersion {
    ApiVersion::default()
        .with_api_key(api.key)
        .with_min_version(api.advertised.min)
        .with_max_version(api.advertised.max)
}
