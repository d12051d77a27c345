// Package e2e tests a whole node from outside, through its ports.
//
// A test gets its own server in one of three ways:
//
//	start     the embedded node, as an application would run it
//	simulate  the same on a disk and a clock that the test controls
//	spawn     the gantry binary, as a process
//
// It drives that with the official Go client, and with bare requests for what
// the client cannot send or show. The harness_*_test.go files hold the set-up.
// Tests wait for a condition with eventually, and never assert on speed.
package e2e
