mpisample_room(base fmt::fmt)
