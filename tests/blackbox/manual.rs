//! What the README and the manual say, held against the binary and the sources.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use leaseq_client::ErrorCode;

use crate::harness::*;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// Only the ports differ from what a reader gets.
#[tokio::test]
async fn the_commands_of_the_readme_work_and_print_what_it_shows() -> Result {
    let (readme, home) = (read("README.md"), Broker::stopped());
    let serve = readme.lines().find_map(|it| it.strip_prefix("cargo run --release -- ")).unwrap();
    let mut serve = home.command(serve.split('#').next().unwrap());
    serve.env("LEASEQ_LISTEN", home.port.to_string());
    let mut broker = Process::spawn(serve.env("LEASEQ_HTTP_LISTEN", home.http_port.to_string()));
    assert!(broker.says("ready").await);
    fs::create_dir_all(home.path("target/release"))?;
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_leaseq"), home.path("target/release/leaseq"))?;

    let blocks = readme.split("```console\n").skip(1).map(|it| it.split_once("```").unwrap().0);
    let (commands, shown): (Vec<_>, Vec<_>) =
        blocks.flat_map(str::lines).partition(|line| line.starts_with("$ "));
    let script = Vec::from_iter(commands.iter().map(|line| &line[2..])).join("\n");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).env("LEASEQ_URL", home.url()).current_dir(home.path(""));
    let printed = run(&mut shell).await.ok();

    assert!(!shown.is_empty());
    shown.iter().for_each(|line| assert_mentions(&printed, line));
    Ok(())
}

#[tokio::test]
async fn the_example_of_the_help_works_as_a_script() {
    let (help, home) = (run(&mut leaseq("--help")).await.ok(), Broker::stopped());
    let example = help.split_once("Examples:\n").unwrap().1.split_once("\n\n").unwrap().0;
    let binaries = Path::new(env!("CARGO_BIN_EXE_leaseq")).parent().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-ec", &format!("trap 'kill $!; wait' EXIT\n{example}")]).env_clear();
    shell.env("PATH", format!("{}:/usr/bin:/bin", binaries.display())).current_dir(home.path(""));
    shell.env("LEASEQ_URL", home.url()).env("LEASEQ_LISTEN", home.port.to_string());

    let printed = run(shell.env("LEASEQ_HTTP_LISTEN", home.http_port.to_string())).await.ok();

    assert_mentions(&printed, "welcome ada@example.com");
}

#[tokio::test]
async fn it_tells_its_version_and_completes_its_commands() {
    let version = run(&mut leaseq("--version")).await.ok();
    assert_eq!(version, format!("leaseq {}\n", env!("CARGO_PKG_VERSION")));
    for shell in ["bash", "Zsh", "fish"] {
        let script = run(&mut leaseq(&format!("completions {shell}"))).await.ok();
        assert!(script.contains("redrive") && script.contains("visibility-timeout"), "{shell}");
    }
}

#[tokio::test]
async fn every_option_and_error_code_is_in_the_manual() {
    let (help, deployment) =
        (run(&mut leaseq("serve --help")).await.ok(), read("docs/deployment.md"));
    let own = help.split_once("Client options").unwrap().0;
    let keys = own.split("[env: LEASEQ_").skip(1).map(|it| it.split_once('=').unwrap().0);
    for key in keys.map(str::to_lowercase).filter(|key| key != "config") {
        assert_mentions(&deployment, &format!("`{key}`"));
    }
    for code in ErrorCode::ALL.iter().filter(|&&code| code != ErrorCode::Other) {
        assert_mentions(&read("docs/protocol.md"), &format!("| `{code}` |"));
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = files_under(&root().join("docs")).into_iter();
    let pages = pages.chain(["README.md", "CONTRIBUTING.md"].map(|name| root().join(name)));
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches(['#', ' ']).replace(' ', "-").to_lowercase();
        kept.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages.filter(|path| path.extension().is_some_and(|it| it == "md")) {
        let text = read(&page);
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                || read(&target).lines().any(|it| it.starts_with('#') && anchor(it) == heading);
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{page:?}: {link}");
        }
    }
}

/// The first name of each path that begins with `crate::`, also within braces.
fn imports(source: &str) -> BTreeSet<String> {
    let name = |text: &str| {
        text.trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap()
            .to_owned()
    };
    let mut names = BTreeSet::new();
    for rest in source.split("crate::").skip(1) {
        names.insert(name(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => _ = names.insert(name(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.remove("");
    names
}

#[test]
fn imports_point_down_the_table_of_the_architecture() {
    let page = read("docs/architecture.md");
    let table = page.split_once("| Module |").unwrap().1.split_once("\n\n").unwrap().0;
    let rows = table.lines().skip(2).map(|row| row.split('|').nth(1).unwrap()).enumerate();
    let ranks =
        rows.flat_map(|(rank, cell)| cell.split('`').skip(1).step_by(2).map(move |it| (it, rank)));
    let (ranks, sources) = (BTreeMap::from_iter(ranks), root().join("broker/src"));

    for file in files_under(&sources) {
        let top = file.strip_prefix(&sources).unwrap().iter().next().unwrap().to_str().unwrap();
        let (module, source) = (top.trim_end_matches(".rs"), read(&file));
        if matches!(module, "lib" | "main") {
            continue;
        }
        for import in imports(&source).iter().filter(|import| *import != module) {
            let is_allowed = match (module, &**import) {
                ("daemon" | "config", "config" | "cluster") => true,
                (_, "cluster") => false,
                _ => ranks[&**import] > ranks[module],
            };
            assert!(is_allowed, "{file:?} imports {import}");
        }
        for (library, home) in [("sled::", "store"), ("openraft::", "cluster")] {
            assert!(module == home || !source.contains(library), "{file:?} uses {library}");
        }
        let is_pure =
            matches!(module, "core" | "plan") && !file.to_str().unwrap().contains("/tests");
        for outside in ["Instant", "SystemTime", "std::fs", "std::net", "tokio", "rand::random"] {
            assert!(!is_pure || !source.contains(outside), "{file:?} uses {outside}");
        }
    }
}
