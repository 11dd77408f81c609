package main

import (
	"fmt"
	"os"
	"path/filepath"

	"glados-agent/facade/policy"
	"glados-agent/internal/tree"
)

// locateResources makes the folders of a policy file absolute: a relative one lies beside that file.
func (a *app) locateResources(named policy.Resources, policyFile string) error {
	userHome, dir := os.Getenv("HOME"), a.path(".")
	if a.session != nil {
		userHome = a.session.Getenv("HOME")
	}
	for _, file := range filePath(a.path(policyFile)) {
		dir = filepath.Dir(file)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := named.Locate(userHome, dir); err != nil {
		return err
	}
	for _, name := range named.Names() {
		if r := named[name]; r.Kind() == policy.Folder && tree.Within(r.Folder, tree.Trace(string(a.home)).Real) {
			return fmt.Errorf("the resource %q: %s is glados-agent's own, and is never opened to an agent", name, r.Folder)
		}
	}
	return nil
}
