export const CORPUS_VARIABLE = "PAWL_CORPUS";

export function corpusFolder(): string {
  const folder = process.env[CORPUS_VARIABLE];
  if (!folder) throw new Error(`${CORPUS_VARIABLE} is not set. Run these tests with: npm run test:corpus -- FOLDER`);
  return folder;
}
