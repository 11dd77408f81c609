// Package invariants holds only tests: those that check the invariants of
// docs/security.md across the whole program, mostly through the built binary.
package invariants
