// Package faults holds no code but its tests: three ledger servers on three NATS
// servers, all real processes, under load while they are killed, paused and cut
// off. `make soak` runs them for long; docs/explanation/performance.md has the figures.
package faults
