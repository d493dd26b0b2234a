package model

import (
	"testing"

	"toolgate/internal/dev/gatetest"
)

func TestMain(m *testing.M) { gatetest.RunCheckingLeaks(m) }
