package cli

import (
	"errors"
	"strings"

	"github.com/gantrymq/gantry/internal/api"
)

// The exit statuses other than 0. Scripts depend on the numbers, which docs/reference/command-line.md lists.
const (
	ExitFailed      = 1 // for any cause that has no status of its own
	ExitDrift       = 2
	ExitRejected    = 3
	ExitBadFile     = 4
	ExitUnavailable = 5
	ExitNodeDown    = 6
	ExitPartlySent  = 7
)

// An exitError is an error with the status that the process exits with.
type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error { return e.error }

func exitStatus(err error) int {
	if e, ok := errors.AsType[exitError](err); ok {
		return e.status
	}
	return ExitFailed
}

// A badFileError means that an input file cannot be read or understood.
type badFileError struct{ error }

func (e badFileError) Unwrap() error { return e.error }

// blameFile is for the error of a request whose content is a file. If the node finds that request invalid, the file is bad.
func blameFile(err error) error {
	e, ok := errors.AsType[*api.Error](err)
	if ok && (e.Code == api.CodeTooLarge || e.Code == api.CodeInvalid && !strings.Contains(e.Detail, api.UseHTTPS)) {
		return badFileError{err}
	}
	return err
}

// remoteExitStatus classifies the error of a command that talks to a node. A change whose outcome is unknown gets
// [ExitFailed], so that a script which repeats a command after [ExitUnavailable] does not make that change twice.
func remoteExitStatus(err error) int {
	answer, answered := errors.AsType[*api.Error](err)
	switch {
	case errors.As(err, new(partialSendError)):
		return ExitPartlySent
	case errors.As(err, new(badFileError)):
		return ExitBadFile
	case answered && answer.Code == api.CodeBusy, errors.As(err, new(*api.NoAnswerError)):
		return ExitUnavailable
	case answered && answer.Code != api.CodeFailed:
		return ExitRejected
	}
	return exitStatus(err)
}
