// CommonJS, because a plain `require` inside `try` is the one form that bundlers take for an optional package: they
// bundle it if it is installed, and leave it out if it is not.

exports.loadApi = () => {
  try {
    return require('@opentelemetry/api');
  } catch {
    return null;
  }
};

exports.loadCore = () => {
  try {
    return require('@opentelemetry/core');
  } catch {
    return null;
  }
};
