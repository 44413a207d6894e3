//! How the console's page and files are served.

use crate::node::Node;

#[tokio::test]
async fn the_page_is_open_and_never_kept_and_its_own_files_are_kept_for_good() {
    let node = Node::secured(&[]).await;
    let page = node.get("/").await;
    for header in ["cache-control: no-store", "script-src 'self';", "x-frame-options: DENY"] {
        assert!(page.head.contains(header), "{}", page.head);
    }
    let files: Vec<_> = page.body.split('"').filter(|it| it.starts_with("console/")).collect();
    assert!(files.iter().any(|file| file.ends_with("/main.js")), "{}", page.body);
    for file in files {
        let reply = node.get(&format!("/{file}")).await;
        assert!(reply.status == 200 && reply.head.contains("immutable"), "{file}: {}", reply.head);
    }
    let other = node.get("/console/0/main.js").await;
    assert!(other.status == 200 && other.head.contains("no-store"), "{}", other.head);
}

#[tokio::test]
async fn nothing_else_is_served_from_its_folder() {
    let node = Node::ready().await;
    for path in ["/console/0/tsconfig.json", "/console/0/../Cargo.toml", "/console/0/"] {
        assert_eq!(node.get(path).await.error(), "404 not_found", "{path}");
    }
    assert_eq!(node.get("/console/%ff/main.js").await.error(), "400 invalid_request");
}
