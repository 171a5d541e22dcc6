#pragma once

// All that mpisample knows about the insides of MPI libraries. Each string is a list of shell patterns with spaces
// between them. In each table the first match wins.

#include <string_view>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis::rules {

template <typename Result>
struct Rule {
    Result result;
    std::string_view patterns;
};

// clang-format off

/// By function. Inside MPI, a sample has the state of the innermost frame that has one. A name such as `table+0x110` is
/// given to a stripped function to which the pointer at that offset of an exported table points.
constexpr Rule<State> function_states[] = {
    // The C library and compilers' runtimes
    {State::mpi_transfer, "*memcpy* *memmove* process_vm_readv process_vm_writev"},
    {State::mpi_transfer, "readv writev send sendto sendmsg recv recvfrom recvmsg pread* pwrite* fsync"},
    {State::mpi_wait,     "sched_yield poll ppoll select epoll_wait epoll_pwait *nanosleep usleep pthread_cond_*wait"},

    // Open MPI
    {State::mpi_match,    "mca_pml_ob1_recv_req_start recv_req_match_* match_one match_incomming*"},
    {State::mpi_reduce,   "ompi_op_* ompi_3buff_op_* mca_coll_base_reduce_local"},
    {State::mpi_transfer, "opal_convertor_*pack opal_*pack_* opal_generic_simple_*pack* opal_datatype_copy_*"},
    {State::mpi_transfer, "ompi_datatype_sndrcv ompi_datatype_copy_* non_overlap_*copy_* mca_smsc_*_copy_*"},
    {State::mpi_transfer, "mca_btl_*_send mca_btl_*_sendi mca_btl_*_get mca_btl_*_get_* mca_btl_*_put mca_btl_*_put_*"},
    {State::mpi_transfer, "mca_btl_*_prepare_src mca_btl_tcp_frag_*"},
    {State::mpi_transfer, "mca_pml_ob1_recv_frag_callback_* mca_pml_ob1_recv_request_progress_*"},
    {State::mpi_transfer, "mca_pml_ob1_send_request_start_* mca_pml_ob1_send_request_schedule* mca_pml_ob1_send_inline"},
    {State::mpi_wait,     "opal_progress* ompi_request_default_wait* ompi_request_default_test* ompi_request_wait_*"},
    {State::mpi_wait,     "*sync_wait_* *_component_progress mca_btl_*_component+0x110 opal_condition_wait"},
    {State::mpi_wait,     "mca_pml_ob1_send mca_pml_ob1_recv mca_pml_ob1_mrecv mca_pml_ob1_probe mca_pml_ob1_mprobe"},
    // The shared-memory collectives of Open MPI 6 spin on flags, and call out to copy and to reduce.
    {State::mpi_wait,     "mca_coll_xhc_barrier mca_coll_xhc_bcast* mca_coll_xhc_reduce* mca_coll_xhc_allreduce*"},
    {State::mpi_wait,     "mca_coll_acoll_sync mca_coll_acoll_allreduce_small_msgs_h"},

    // MPICH and its family: Intel MPI, MVAPICH, Cray MPICH
    {State::mpi_match,    "MPIDIG_rreq_dequeue MPIDIG_rreq_find MPIDIG_dequeue_* MPIDIG_find_unexp MPIDI_CH3U_Recvq_F*"},
    {State::mpi_reduce,   "MPIR_Reduce_local* MPIR_SUM* MPIR_PROD* MPIR_MAX* MPIR_MIN* MPIR_[LB]AND* MPIR_[LB]OR*"},
    {State::mpi_reduce,   "MPIR_[LB]XOR* MPIR_op_*"},
    {State::mpi_transfer, "MPIR_Localcopy* MPIR_Ilocalcopy do_localcopy MPIR_Typerep_*pack* MPIR_Typerep_*copy"},
    {State::mpi_transfer, "typerep_* MPIR_Segment_*pack yaksa_*pack* yaksuri_seqi_*pack* MPIDI_CMA_copy_data"},
    {State::mpi_transfer, "MPIDI_IPCI_copy_data MPIDI_POSIX_eager_send MPIDIG_recv_copy* MPIDIG_*_target_msg_cb"},
    {State::mpi_transfer, "MPIC_Isend MPID_Isend"},
    {State::mpi_wait,     "MPIR_Wait* MPID_Wait* MPIC_Wait* MPIR_Test* MPID_Test* MPID_Progress_* MPIDI_*[Pp]rogress*"},
    {State::mpi_wait,     "MPIDI_SHMGR_* MPIDU_*_progress* MPII_*_progress* MPIR_Progress_* MPID_nem_*_poll"},
    {State::mpi_wait,     "MPIDI_POSIX_*release_gather_* MPIDU_Init_shm_barrier"},
    // The shared-memory collectives of Cray MPICH and of MVAPICH spin too.
    {State::mpi_wait,     "MPIDI_Cray_shared_mem_coll_* *_SHMEM_COLL_Barrier_*"},
    {State::mpi_wait,     "mv[2p]_shm_barrier* mv[2p]_shm_bcast mv[2p]_shm_*reduce *_SHMEM_COLL_GetShmemBuf"},

    // UCC and hcoll, and Open MPI's loops round them
    {State::mpi_reduce,   "ucc_ec_cpu_reduce*"},
    {State::mpi_wait,     "ucc_context_progress ucc_collective_test coll_ucc_req_wait mca_coll_ucc_progress"},
    {State::mpi_wait,     "hcoll_*progress* mca_coll_hcoll_progress hmca_coll_ml_barrier_intra hmca_bcol_*_progress"},

    // UCX, libfabric and PSM
    {State::mpi_match,    "ucp_tag_recv_nb* ucp_tag_probe_nb ucp_tag_*exp_search* dlist_*_first_match"},
    {State::mpi_transfer, "uct_*_ep_tx uct_*_ep_am_* uct_*_ep_put_* uct_*_ep_get_* ucp_dt_*pack ucp_tag_send_*"},
    {State::mpi_transfer, "ucp_eager_*_handler ucp_rndv_*_handler"},
    {State::mpi_wait,     "ucp_worker_progress ucp_worker_wait uct_*_iface_progress* ofi_cq_read* ofi_cq_progress"},
    {State::mpi_wait,     "fi_cq_read psm[23]_poll psm[23]_mq_ipeek*"},
};

/// By library, for a frame that no function's rule matches.
constexpr Rule<State> library_states[] = {
    {State::mpi_reduce,   "mca_op_*.so"},
    {State::mpi_transfer, "libuct_cma.so* libuct_knem.so* libuct_xpmem.so* mca_smsc_*.so"},
};

/// Outside MPI, all that these do is I/O.
constexpr std::string_view file_functions[] = {
    "open open64 openat openat64 creat creat64 fopen fopen64 unlink unlinkat rename renameat mkdir rmdir opendir",
    "stat stat64 lstat lstat64 fstatat fstatat64 statx getdents64 truncate truncate64 ftruncate ftruncate64",
    "pread pread64 preadv preadv64 pwrite pwrite64 pwritev pwritev64 fsync fdatasync msync sync syncfs aio_suspend*",
    "_gfortran_st_* _gfortran_transfer_* _gfortran_flush_* for_write_* for_read_* for_open for_close _FortranAio*",
    "H5Dwrite* H5Dread* H5Fcreate H5Fopen H5Fclose H5Fflush",
};

/// These also serve sockets, pipes and terminals, so they are I/O only if the recorder has labelled the stack with a
/// file.
constexpr std::string_view stream_functions = "read write readv writev read_nocancel write_nocancel";

/// A thread that sleeps in one of these will wake by itself.
constexpr std::string_view timed_sleeps = "*nanosleep usleep sleep";

/// Fortran's runtime calls `conversion_functions` and `stream_functions` only for I/O statements.
constexpr std::string_view fortran_runtimes = "libgfortran*.so*";
constexpr std::string_view conversion_functions = "snprintf snprintf_chk strtod strtof strtold";

/// MPI's calls, in lower case and without `mpi_`. They also tell a statically linked MPI from a program's own
/// functions of similar names.
constexpr Rule<CallRole> calls[] = {
    {CallRole::start_up,  "init init_thread session_init"},
    {CallRole::shut_down, "finalize session_finalize abort"},
    {CallRole::waiting,   "barrier wait waitall waitany waitsome test testall testany testsome probe iprobe mprobe"},
    {CallRole::waiting,   "improbe win_wait win_test"},
    {CallRole::reduction, "reduce allreduce reduce_scatter reduce_scatter_block reduce_local scan exscan"},
    {CallRole::file,      "file_*"},
    {CallRole::ordinary,  "send [bsri]send i[bsr]send recv [im]recv imrecv sendrecv sendrecv_replace start startall"},
    {CallRole::ordinary,  "bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv alltoallw"},
    {CallRole::ordinary,  "ibarrier ibcast igather* iscatter* iallgather* ialltoall* ireduce* iallreduce neighbor_all*"},
    {CallRole::ordinary,  "ineighbor_all* put get rput rget accumulate get_accumulate fetch_and_op compare_and_swap"},
    {CallRole::ordinary,  "pack unpack wtime alloc_mem free_mem get_count request_free cancel *send_init recv_init"},
    {CallRole::ordinary,  "comm_* win_* type_* group_* cart_* dist_graph_* intercomm_* info_* op_*"},
};

constexpr std::string_view collectives = "*barrier* *bcast* *gather* *scatter* *alltoall* *reduce* *scan*";
constexpr std::string_view transfers =
    "*send* *recv* *probe mpi_start* mpi_wait* mpi_test* *put mpi_get mpi_rget *accumulate mpi_fetch_and_op "
    "mpi_compare_and_swap mpi_win_*lock* mpi_win_flush* mpi_win_fence mpi_win_post mpi_win_start mpi_win_complete "
    "mpi_win_wait mpi_win_test";

/// The prefixes of the internal functions that implement a call, such as `mpir_` in MPIR_Allreduce_impl. They name the
/// call where a tail call has removed its own frame.
constexpr std::string_view call_prefixes[] = {
    "internal_", "ompi_mpi_", "ompi_request_default_", "ompi_coll_base_", "ompi_coll_tuned_", "mca_pml_ob1_",
    "mca_pml_ucx_", "mpir_cray_", "mpir_", "mpii_", "mpid_", "mpidi_",
};

/// In a function that matches `algorithm_functions`, what follows a marker is the name of a collective algorithm:
/// `ring` in ompi_coll_base_allreduce_intra_ring. Names that match `algorithm_choosers` only select an algorithm.
constexpr std::string_view algorithm_markers[] = {"_intra_sched_", "_intra_", "_inter_", "_allcomm_"};
constexpr std::string_view algorithm_functions = "ompi_coll_base_* mca_coll_* MPIR_* MPIDI_*";
constexpr std::string_view algorithm_choosers = "auto* dec_* do_* dynamic* composition_* generic* *_check";

/// MPICH's shared-memory collectives have no marker in their names.
constexpr std::string_view release_gather = "release_gather";
constexpr std::string_view release_gather_functions = "MPIDI_POSIX_mpi_*_release_gather";

/// These run further algorithms of the same collective as their steps, and not as a fallback.
constexpr std::string_view composed_algorithms = "smp* nb nb?";

constexpr std::string_view tcp = "TCP";

/// By function or by library.
constexpr Rule<std::string_view> transports[] = {
    {"shared memory, single copy (CMA)", "process_vm_readv process_vm_writev *_cma *_cma_* *_CMA_* libuct_cma.so*"},
    {"shared memory, single copy (XPMEM)", "*xpmem* *XPMEM*"},
    {"shared memory, single copy (KNEM)", "*knem*"},
    {"shared memory (Open MPI vader)", "mca_btl_vader*"},
    {"shared memory (Open MPI sm)", "mca_btl_sm*"},
    {"shared memory (UCX)", "uct_mm_*"},
    {"shared memory", "MPIDI_POSIX_* MPIDI_SHM* MPID_nem_lmt_shm*"},
    {"shared memory (libfabric)", "smr_* libshm-fi.so"},
    {tcp, "mca_btl_tcp* uct_tcp_* libtcp-fi.so libsockets-fi.so MPID_nem_tcp_* xnet_* tcpx_* ucs_socket_*"},
    {tcp, "send sendto sendmsg writev recv recvfrom recvmsg readv"},
    {"InfiniBand verbs", "mca_btl_openib* uct_rc_* uct_dc_* uct_ud_* libuct_ib* libmlx5* libverbs-*-fi.so"},
    {"PSM", "libpsm2.so* libpsm3-fi.so libpsmx2-fi.so"},
    {"UCX", "libucp.so*"},
    {"libfabric", "libfabric.so* lib*-fi.so"},
};

// clang-format on

}  // namespace mpisample::analysis::rules
