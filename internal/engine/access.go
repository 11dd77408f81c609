package engine

import "glados-agent/keys"

// Access is what the operator lets an experiment's trials reach.
type Access struct {
	Network bool
	Data    []string // folders that they may read
	Source  string   // the path that the bundle was staged from; trials get the frozen files in its place
	Python  string   // the interpreter that was chosen at staging; empty means the python3 on PATH
	InPlace []InPlace
	// Secrets are the stored secrets that the program names. Each is a variable of its environment.
	Secrets map[string]keys.Secret
	// EnvVars are the values for ${envvar:NAME}. They are masked as the secrets are.
	EnvVars map[string]keys.Secret
}

// InPlace is a folder that appears in the bundle, but is never copied. What a trial writes there stays its own.
type InPlace struct {
	Path   string // inside the bundle, with slashes
	Folder string // the real one
}
