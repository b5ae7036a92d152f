package plan

// Link is etcd's count of one member's working connections to another. It is zero while its calls to that one fail.
type Link struct {
	From, To    ID
	Connections float64
}
