// Package guides follows the tutorial and the how-to guides to the letter, on throwaway hosts
// with systemd, the built packages and a real Salt. `make test-guides` runs it, as root.
package guides
