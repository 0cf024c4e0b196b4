// Prints each member that gives an Observable and that a user can reach from the package's entries, as OWNER.member.
import ts from 'typescript';

const ENTRIES = ['lib/index.ts', 'lib/calls/tcp/index.ts'];
const options = { module: 'nodenext', target: 'es2023', lib: ['es2023'], types: [], strict: true };
const program = ts.createProgram(ENTRIES, ts.convertCompilerOptionsFromJson(options, '.').options);
const checker = program.getTypeChecker();
const found = new Set();
const visited = new Set();

function isPublic(symbol) {
  const declaration = symbol.declarations?.[0];
  return (
    declaration !== undefined &&
    !declaration.getSourceFile().fileName.includes('node_modules') &&
    !(ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.NonPublicAccessibilityModifier) &&
    !ts.getJSDocTags(declaration).some(({ tagName }) => tagName.text === 'internal')
  );
}

/** The type, and all that it gives or holds without a name: results, alternatives and type arguments. */
function visit(type, label) {
  if (type.getProperty('subscribe') && type.getProperty('pipe')) return void found.add(label);
  const inner = [
    ...(type.isUnionOrIntersection() ? type.types : []),
    ...(type.objectFlags & ts.ObjectFlags.Reference ? checker.getTypeArguments(type) : []),
  ];
  const results = type.getCallSignatures().map((signature) => signature.getReturnType());
  for (const each of [...inner, ...results]) if (!each.isTypeParameter()) visitOnce(each, label);
  for (const member of type.getProperties().filter(isPublic)) {
    visitOnce(checker.getTypeOfSymbol(member), `${member.declarations[0].parent.name?.text ?? label}.${member.name}`);
  }
}

function visitOnce(type, label) {
  const key = `${type.id} ${label}`;
  if (visited.has(key) || label.split('.').length > 6) return;
  visited.add(key);
  visit(type, label);
}

for (const entry of ENTRIES) {
  for (const exported of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))) {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const isType = symbol.flags & ts.SymbolFlags.Type;
    visitOnce(isType ? checker.getDeclaredTypeOfSymbol(symbol) : checker.getTypeOfSymbol(symbol), exported.name);
  }
}
console.log(JSON.stringify([...found]));
