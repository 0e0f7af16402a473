package store_test

import (
	"testing"

	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/storetest"
)

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Opener {
		s := store.Memory()
		return func() store.Store { return s }
	})
}
