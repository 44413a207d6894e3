#!/usr/bin/env bash
# Checks the console's style and types, and that its copy of uPlot is the pinned package's.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../crates/http/console"
modules=../../../.deps/console/node_modules

"$modules/.bin/biome" check --error-on-warnings .
"$modules/.bin/tsc"
cmp vendor/uPlot.iife.min.js "$modules/uplot/dist/uPlot.iife.min.js"
cmp vendor/uPlot.min.css "$modules/uplot/dist/uPlot.min.css"
cmp vendor/LICENSE.txt "$modules/uplot/LICENSE"
