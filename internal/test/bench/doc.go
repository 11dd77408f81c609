// Package bench measures the built glados-agent against baselines taken in the
// same run, and prints one table. It holds only benchmarks: see "make bench".
package bench
