package backend

import (
	"sync"
	"sync/atomic"

	"github.com/openbao/openbao/sdk/v2/helper/consts"
	"github.com/openbao/openbao/sdk/v2/logical"
)

// hostSystem remembers the two facts that the SDK would ask the host for with every request.
type hostSystem struct {
	logical.SystemView
	local func() bool
	// active is the node's state once it is known to forward nothing.
	active atomic.Pointer[consts.ReplicationState]
}

func newHostSystem(view logical.SystemView) *hostSystem {
	return &hostSystem{SystemView: view, local: sync.OnceValue(func() bool { return view.LocalMount() })}
}

// LocalMount is fixed when a mount is made.
func (s *hostSystem) LocalMount() bool { return s.local() }

// ReplicationState asks until the node is active. It stays so for the life of the mount, since a host unloads every
// mount when it steps down.
func (s *hostSystem) ReplicationState() consts.ReplicationState {
	if state := s.active.Load(); state != nil {
		return *state
	}
	state := s.SystemView.ReplicationState()
	if state != consts.ReplicationUnknown && !state.HasState(consts.ReplicationPerformanceStandby|consts.ReplicationPerformanceSecondary) {
		s.active.Store(&state)
	}
	return state
}
