root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2020}
rules:
  no-undef: off  # The files share one scope, in which tsc checks every name.
  eqeqeq: error
  max-len: [error, 120]
  no-eval: error
  no-var: error
  prefer-const: error
  semi: error
  no-restricted-properties:
    - error
    - {property: innerHTML, message: Names from a profile must stay text.}
    - {property: outerHTML, message: Names from a profile must stay text.}
    - {property: insertAdjacentHTML, message: Names from a profile must stay text.}
