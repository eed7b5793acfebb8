// Renders Mermaid diagrams.
window.mermaid.initialize({ startOnLoad: true, maxTextSize: 100_000, maxEdges: 100_000 });
