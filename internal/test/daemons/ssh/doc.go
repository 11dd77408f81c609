// Package ssh tests nodes through the built binary, with two homes and OpenSSH's own client and server. Its tests need the build tag daemons.
package ssh
