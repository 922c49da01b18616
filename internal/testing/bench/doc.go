// Package bench measures the ledger beside Salt's job caches and bare JetStream,
// and at scale. It has only benchmarks, which docs/explanation/performance.md describes.
package bench
