package backend

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/openbao/openbao/sdk/v2/helper/consts"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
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

// hostStorage is the mount's storage as a store.Storage.
type hostStorage struct{ logical.Storage }

func (s hostStorage) Get(ctx context.Context, key string) ([]byte, error) {
	entry, err := s.Storage.Get(ctx, key)
	if entry == nil {
		return nil, err
	}
	return entry.Value, err
}

func (s hostStorage) Put(ctx context.Context, key string, value []byte) error {
	return s.Storage.Put(ctx, &logical.StorageEntry{Key: key, Value: value})
}

// hostIdentities is the host's identity store as a tenancy.Identities.
type hostIdentities struct{ system logical.SystemView }

func (h hostIdentities) Entity(id string) (tenancy.EntityState, error) {
	entity, err := h.system.EntityInfo(id)
	switch {
	case err != nil:
		return 0, fmt.Errorf("looking up entity %s: %w", id, err)
	case entity == nil:
		return tenancy.EntityDeleted, nil
	case entity.Disabled:
		return tenancy.EntityDisabled, nil
	}
	return tenancy.EntityEnabled, nil
}

func (h hostIdentities) EntityName(id string) (string, error) {
	entity, err := h.system.EntityInfo(id)
	if err != nil {
		return "", fmt.Errorf("looking up entity %s: %w", id, err)
	}
	return entity.GetName(), nil
}

func (h hostIdentities) Groups(entityID string) ([]string, error) {
	groups, err := h.system.GroupsForEntity(entityID)
	if err != nil {
		return nil, fmt.Errorf("looking up the groups of entity %s: %w", entityID, err)
	}
	var ids []string
	for _, group := range groups {
		ids = append(ids, group.ID)
	}
	return ids, nil
}
