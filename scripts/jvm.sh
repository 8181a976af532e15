# What the scripts that fetch Java programs share. They source it from the repository's root.

# Ends the script with 3, which tells a suite to skip itself.
lacks() {
  echo "it needs $1" >&2
  exit 3
}

need_java() {
  local version
  version=$(java -version 2>&1 | sed -n 's/.*version "\([0-9]*\).*/\1/p') || true
  [ "${version:-0}" -ge 17 ] || lacks "Java 17 or later"
}

# copy_jars POM FOLDER copies the jars that POM depends on.
copy_jars() {
  command -v mvn >/dev/null || lacks Maven
  mvn --batch-mode --quiet --strict-checksums --file "$1" -Dmaven.repo.local="$PWD/.tools/maven" \
    -DoutputDirectory="$2" -DincludeScope=runtime \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies >&2
}
