//go:build !linux

package network

import (
	"errors"
	"os"
)

func openTunnel(string) (*os.File, error) { return nil, errors.ErrUnsupported }
