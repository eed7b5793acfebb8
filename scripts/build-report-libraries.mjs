// Copies the libraries that HTML reports embed from node_modules into the Python package.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';

const OUTPUT_DIRECTORY = 'python_pkg/nbrail/html_report/vendor';
const MATH_EXTENSIONS = 'mathjax/input/tex/extensions';
const WIDGETS = '@jupyter-widgets/html-manager/dist';

const readModule = (path, encoding = 'utf8') => readFileSync(`node_modules/${path}`, encoding);

/** Return a script that defines the components that MathJax loads on demand, by file name. */
function bundleMathComponents() {
  const paths = [
    ...readdirSync(`node_modules/${MATH_EXTENSIONS}`).map(name => `${MATH_EXTENSIONS}/${name}`),
    '@mathjax/mathjax-mhchem-font-extension/svg.js',
  ];
  const entries = paths.map(path => `'${path.split('/').pop()}'() {${readModule(path)}\n}`);
  return `window.nbrailMathComponents = {${entries.join(',')}}`;
}

/** Replace webpack's references to icon fonts with data URLs. */
function embedFonts(script) {
  return script.replace(
    /\w+\.p\+"(\w+\.woff2)"/g,
    (_, name) => `"data:font/woff2;base64,${readModule(`${WIDGETS}/${name}`, 'base64')}"`,
  );
}

const libraries = {
  mathjax: [
    bundleMathComponents(),
    readModule('@mathjax/mathjax-tex-font/tex-mml-svg-mathjax-tex.js'),
  ],
  mermaid: [readModule('mermaid/dist/mermaid.min.js')],
  plotly: [readModule('plotly.js-dist-min/plotly.min.js')],
  require: [readModule('requirejs/require.js')],
  vega: ['vega', 'vega-lite', 'vega-embed'].map(name => readModule(`${name}/build/${name}.min.js`)),
  widgets: [embedFonts(readModule(`${WIDGETS}/embed-amd.js`))],
};

mkdirSync(OUTPUT_DIRECTORY, { recursive: true });
for (const [name, scripts] of Object.entries(libraries)) {
  // These sequences would end an inline script element, or keep it from ending.
  const script = scripts.join('\n;\n').replace(/<(?=\/script|!--)/gi, '\\x3C');
  writeFileSync(`${OUTPUT_DIRECTORY}/${name}.js`, script);
}
