//! Routes, each with the means to describe it. Describing them all takes milliseconds, and so waits until it is asked for.

use axum::handler::Handler;
use axum::routing::on;
use axum::{Extension, Router};
use tocsin_http::Site;
use utoipa::openapi::OpenApi;
use utoipa_axum::PathItemExt;
use utoipa_axum::router::OpenApiRouter;

/// The routes of these handlers, which share a path and have `#[utoipa::path]`.
macro_rules! routes {
    ($($handler:ident),+) => {
        $crate::declare::Routes::described_by(|| {
            utoipa_axum::router::OpenApiRouter::new().routes(utoipa_axum::routes!($($handler),+)).into_openapi()
        })
        $(.handle::<pastey::paste!([<__path_ $handler>]), _>($handler))+
    };
}
pub(crate) use routes;

#[derive(Default)]
pub struct Routes {
    pub router: Router<Site>,
    descriptions: Vec<Box<dyn FnOnce() -> OpenApi>>,
}

impl Routes {
    pub fn described_by(describe: impl FnOnce() -> OpenApi + 'static) -> Self {
        Self { router: Router::new(), descriptions: vec![Box::new(describe)] }
    }

    pub fn handle<P: utoipa::Path, T: 'static>(mut self, handler: impl Handler<T, Site>) -> Self {
        let path = Some(P::path()).filter(|path| !path.is_empty()).unwrap_or("/".into());
        for method in P::methods() {
            self.router = self.router.route(&path, on(method.to_method_filter(), handler.clone()));
        }
        self
    }

    pub fn and(mut self, other: Self) -> Self {
        self.descriptions.extend(other.descriptions);
        Self { router: self.router.merge(other.router), ..self }
    }

    /// Under `prefix`, where the handlers are given `extension` and the description is changed by `reword`.
    pub fn nested<E>(
        mut self,
        prefix: String,
        extension: E,
        reword: impl FnOnce(&mut OpenApi) + 'static,
    ) -> Self
    where
        E: Clone + Send + Sync + 'static,
    {
        let router =
            Router::new().nest(&prefix, std::mem::take(&mut self.router).layer(Extension(extension)));
        let describe = move || {
            let mut document = self.add_to(OpenApi::default());
            reword(&mut document);
            OpenApiRouter::<()>::new().nest(&prefix, OpenApiRouter::with_openapi(document)).into_openapi()
        };
        Self { router, ..Self::described_by(describe) }
    }

    pub fn add_to(self, document: OpenApi) -> OpenApi {
        self.descriptions.into_iter().fold(document, |document, describe| document.merge_from(describe()))
    }
}
