//! The Lambda function of the JSON API.

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // Declaring them takes as long as half of the rest.
    let routes = tokio::task::spawn_blocking(tocsin_api::routes);
    tocsin_aws::Function::from_environment().await.serve_with_rooms(routes.await?).await
}
