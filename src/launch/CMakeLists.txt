mpisample_room(launch mpisample_base)
