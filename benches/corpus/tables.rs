//! Prints the results as Markdown.

use crate::Row;
use crate::sizes::Sizes;
use indicatif::HumanCount;

pub fn print(rows: &[Row]) {
    print_sizes("Code bytes", rows, |sizes| sizes.code);
    print_sizes("Code bytes after gzip -9", rows, |sizes| sizes.gzip);
    print_sizes("Code bytes after brotli", rows, |sizes| sizes.brotli);
    print_sizes("Declared locals", rows, |sizes| sizes.locals);
    print_costs(rows);
}

fn print_header(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| module | {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len()));
}

fn print_sizes(title: &str, rows: &[Row], figure: fn(Sizes) -> u64) {
    print_header(title, &["input", "padding alone", "wasm-opt", "wasm-regcompact", "against wasm-opt"]);
    let figures = |row: &Row| [row.input, row.unpadded, row.peer.0, row.ours.0].map(figure);
    let total = std::array::from_fn(|column| rows.iter().map(|row| figures(row)[column]).sum());
    let lines = rows.iter().map(|row| (row.name.as_str(), figures(row))).chain([("total", total)]);
    for (name, [input, unpadded, peer, ours]) in lines {
        let changes =
            [(input, unpadded), (input, peer), (input, ours), (peer, ours)].map(|(old, new)| match old {
                0 => HumanCount(new).to_string(),
                _ => format!("{:+.2}%", 100.0 * (new as f64 / old as f64 - 1.0)),
            });
        println!("| {name} | {} | {} |", HumanCount(input), changes.join(" | "));
    }
}

fn print_costs(rows: &[Row]) {
    let columns =
        ["wasm-opt, s", "wasm-regcompact, s", "ratio", "wasm-opt, MiB", "wasm-regcompact, MiB", "ratio"];
    print_header("CPU time and peak memory, on one thread", &columns);
    let (mut time_logarithms, mut memory_logarithms) = (0.0, 0.0);
    for Row { name, peer: (_, peer), ours: (_, ours), .. } in rows {
        let (time, memory) = (peer.seconds / ours.seconds, peer.peak_mib / ours.peak_mib);
        println!(
            "| {name} | {:.2} | {:.3} | {time:.1} | {:.0} | {:.0} | {memory:.1} |",
            peer.seconds, ours.seconds, peer.peak_mib, ours.peak_mib
        );
        time_logarithms += time.ln();
        memory_logarithms += memory.ln();
    }
    let [time, memory] = [time_logarithms, memory_logarithms].map(|sum| (sum / rows.len() as f64).exp());
    println!("| geometric mean | | | {time:.1} | | | {memory:.1} |");
}
