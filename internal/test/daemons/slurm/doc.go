// Package slurm tests the built binary on a real Slurm cluster. Its tests need the build tag "daemons".
package slurm
