//go:build !unix

package main

import "os"

var pauseSignal, resumeSignal os.Signal
