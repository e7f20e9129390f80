import { ServiceError } from "../core/errors";

const PREFIX = "composer-3-airflow-";
const IMAGE = /^composer-3-airflow-([23])(\.\d+)?(\.\d+)?(-build\.\d+)?$/;

/** The newest builds that Google had published by December 2026, newest first. */
export const OFFERED_IMAGES = [
  "3.3.1-build.10",
  "3.3.1-build.4",
  "3.2.2-build.14",
  "3.2.2-build.8",
  "2.11.1-build.27",
  "2.11.1-build.21",
  "2.10.5-build.52",
].map((build) => PREFIX + build);

export const DEFAULT_IMAGE = `${PREFIX}2`;

/** The full name for an image or alias. Builds that this list lacks are accepted, since Google adds them weekly. */
export function resolveImage(image: string): string {
  const [, major, minor = ".0", patch = ".0", build = "-build.0"] = IMAGE.exec(image) ?? [];
  if (!major)
    throw new ServiceError(400, `Unsupported image version: ${image}. The local cloud runs Composer 3.`);
  const offered = OFFERED_IMAGES.find(
    (name) => name.startsWith(image) && !/^\d/.test(name.slice(image.length)),
  );
  return offered ?? `${PREFIX}${major}${minor}${patch}${build}`;
}
