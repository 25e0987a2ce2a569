package api

import "context"

// Collection is the named objects of type T under one path, such as a tenant's zones. A Request makes or changes one.
type Collection[T, Request any] struct{ at endpoint }

// Path returns the collection's path in OpenBao.
func (c Collection[T, Request]) Path() string { return c.at.path }

// List returns the names, in order.
func (c Collection[T, Request]) List(ctx context.Context) ([]string, error) { return names(ctx, c.at) }

// Get reads one object.
func (c Collection[T, Request]) Get(ctx context.Context, name string) (T, error) {
	return get[T](ctx, c.at.named(name), nil)
}

// Write makes an object, or changes the fields that the request names, and returns the result.
func (c Collection[T, Request]) Write(ctx context.Context, name string, request Request) (T, error) {
	return post[T](ctx, c.at.named(name), request)
}

// Delete deletes one object.
func (c Collection[T, Request]) Delete(ctx context.Context, name string) error {
	return remove(ctx, c.at.named(name))
}

// RotatableCollection is a Collection whose objects have a TSIG secret: keys and peers.
type RotatableCollection[T, Request any] struct{ Collection[T, Request] }

// RotateRequest says what becomes of the earlier secret.
type RotateRequest struct {
	// Overlap is how long it still works. The default is a day, and 0 ends every earlier secret at once.
	Overlap *Seconds `json:"overlap,omitzero"`
	// Force rotates during an overlap, and ends the oldest secret.
	Force bool `json:"force,omitzero"`
}

// Rotate gives an object a new secret, and returns the object.
func (c RotatableCollection[T, Request]) Rotate(ctx context.Context, name string, request RotateRequest) (T, error) {
	return post[T](ctx, c.at.named(name).below("rotate"), request)
}
