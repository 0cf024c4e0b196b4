import { rmSync } from 'node:fs';

export default function removeApps() {
  if (!process.env.APPS_DIR) rmSync(process.env.PACKAGE_TEST_DIR, { recursive: true, force: true });
}
