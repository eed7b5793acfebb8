// Outputs that use RequireJS, such as Altair's, get the embedded libraries instead of downloading them.
for (const [name, library] of [
  ['plotly', window.Plotly],
  ['vega', window.vega],
  ['vega-lite', window.vegaLite],
  ['vega-embed', window.vegaEmbed],
]) {
  if (library) window.define(name, () => library);
}
