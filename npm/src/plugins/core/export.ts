/** Lets `require` return the plugin itself, and `require(...).default` too. */
export const forRequire = <Plugin extends object>(plugin: Plugin): Plugin =>
  Object.assign(plugin, { default: plugin });
