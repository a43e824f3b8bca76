//! The Lambda function of the JSON API.

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    tocsin_aws::Function::from_environment().await.serve_with_rooms(tocsin_api::routes()).await
}
