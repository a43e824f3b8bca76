//! The Lambda functions that run jobs and the tick. `TOCSIN_OPERATION` limits a function to `Work`, `Tick` or `Receipts`.

use anyhow::anyhow;
use lambda_runtime::{LambdaEvent, service_fn};
use tocsin_aws::Function;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // The SDK reads its own meanwhile.
    std::thread::spawn(tocsin_channels::http::trusted_roots);
    let function = Function::from_environment().await;
    let (engine, only) = (function.sending_engine()?, function.operation());
    function.connect(&engine).await;
    let handler = service_fn(|event: LambdaEvent<_>| {
        function.metrics.flushed_after(tocsin_worker::handle(&engine, only, event.payload))
    });
    lambda_runtime::run(handler).await.map_err(|error| anyhow!(error))
}
