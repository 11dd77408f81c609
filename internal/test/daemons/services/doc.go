// Package services tests units and Compose projects through the built binary, against a real systemd --user,
// journald and dockerd. Each test has its own, in private namespaces. Its tests need the build tag daemons, and root.
package services
