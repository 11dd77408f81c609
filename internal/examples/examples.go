// Package examples holds the experiments that the demo stages.
package examples

import (
	"embed"
	"os"
)

//go:embed addnums/*.py addnums/*.yml optimiser/*.py optimiser/*.yml
var files embed.FS

// Write creates the folders dir/addnums and dir/optimiser. It overwrites no file.
func Write(dir string) error { return os.CopyFS(dir, files) }
