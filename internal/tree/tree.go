// Package tree compares places in the file system by their clean absolute paths.
package tree

import "strings"

// Within reports whether path is folder or lies under it.
func Within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}
