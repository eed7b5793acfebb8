import js from '@eslint/js';
import reactHooks from 'eslint-plugin-react-hooks';
import typescript from 'typescript-eslint';

export default typescript.config(
  { ignores: ['lib', '.venv', 'python_pkg', 'benchmarks/.peers', 'ui-tests/test-results'] },
  js.configs.recommended,
  typescript.configs.recommended,
  reactHooks.configs.flat.recommended,
);
