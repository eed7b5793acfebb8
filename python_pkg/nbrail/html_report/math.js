// Configures MathJax with JupyterLab's delimiters, and to load its extensions from this page.
window.MathJax = {
  loader: {
    require: url => window.nbrailMathComponents[url.split('/').pop()](),
  },
  svg: { font: 'mathjax-tex' },
  tex: {
    inlineMath: [
      ['$', '$'],
      ['\\(', '\\)'],
    ],
    tags: 'ams',
  },
  options: {
    menuOptions: { settings: { enrich: false, speech: false, braille: false } },
  },
  startup: {
    ready() {
      window.MathJax.startup.defaultReady();
      // Widgets typeset their labels through the API of MathJax 2.
      window.MathJax.Hub = { Queue: ([, , element]) => window.MathJax.typesetPromise([element]) };
    },
  },
};
