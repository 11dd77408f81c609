// Package examples holds two small experiments: one with a sweep.yaml, which the demo stages, and one with a manifest.yml.
package examples

import (
	"embed"
	"os"
)

//go:embed addnums/*.py addnums/*.yml spirals/*.py spirals/*.yaml
var files embed.FS

// Write creates the folders dir/addnums and dir/spirals. It overwrites no file.
func Write(dir string) error { return os.CopyFS(dir, files) }
