pkg_check_modules(xxhash REQUIRED libxxhash) # only its header: the hash is inlined
p2p_layer(base Threads::Threads)
target_include_directories(p2p_base SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
