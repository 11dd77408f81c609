// Package tree compares places in the file system by their clean absolute paths, and says which exist.
package tree

import (
	"os"
	"strings"
)

// Within reports whether path is folder or lies under it.
func Within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// Exists reports whether a path leads to a file or a folder.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
