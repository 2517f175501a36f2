//! The console: static pages, built into the binary, that use the admin API. docs/reference/console.md describes them.

use axum::Router;
use axum::http::header;
use axum::routing::{MethodRouter, get};

/// The page may run and load only its own files. With trusted types required and no policy to make them, the browser
/// also refuses to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! with_contents {
    ($($name:literal,)*) => { &[$(($name, include_str!($name))),*] };
}

/// Served below `/console/`.
const FILES: &[(&str, &str)] = with_contents![
    "icon.svg",
    "scripts/api.js",
    "scripts/bytes.js",
    "scripts/cell.js",
    "scripts/dom.js",
    "scripts/event.js",
    "scripts/format.js",
    "scripts/history.js",
    "scripts/letters/actions.js",
    "scripts/letters/delivery.js",
    "scripts/letters/group.js",
    "scripts/letters/report.js",
    "scripts/letters/view.js",
    "scripts/main.js",
    "scripts/monitor.js",
    "scripts/notices.js",
    "scripts/pager.js",
    "scripts/pipeline/chart.js",
    "scripts/pipeline/edges.js",
    "scripts/pipeline/ledger.js",
    "scripts/pipeline/picture.js",
    "scripts/pipeline/readings.js",
    "scripts/pipeline/stage.js",
    "scripts/pipeline/view.js",
    "scripts/playground/draft.js",
    "scripts/playground/editor.js",
    "scripts/playground/explanation.js",
    "scripts/playground/files.js",
    "scripts/playground/formats.js",
    "scripts/playground/input.js",
    "scripts/playground/tap.js",
    "scripts/playground/test-maker.js",
    "scripts/playground/view.js",
    "scripts/rows.js",
    "scripts/theme.js",
    "scripts/widgets.js",
    "styles/base.css",
    "styles/pipeline.css",
    "styles/playground.css",
    "styles/records.css",
    "styles/widgets.css",
];

pub fn router() -> Router {
    let page = Router::new().route("/", serve("index.html", include_str!("index.html")));
    FILES.iter().fold(page, |router, (name, contents)| router.route(&format!("/console/{name}"), serve(name, contents)))
}

fn serve(name: &str, contents: &'static str) -> MethodRouter {
    let content_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    get(([(header::CONTENT_TYPE, content_type), (header::CONTENT_SECURITY_POLICY, POLICY)], contents))
}
