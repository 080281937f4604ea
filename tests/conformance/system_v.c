/* System V shared memory and semaphores. */
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "children.h"

static long attachments(int id) {
  struct shmid_ds status;
  return shmctl(id, IPC_STAT, &status) ? -1 : (long)status.shm_nattch;
}

static void segments(key_t key) {
  struct shmid_ds status;
  TRY(shmget(key, 100, 0));
  TRY(shmget(IPC_PRIVATE, 0, 0600));
  int id = TRY(shmget(key, 5000, IPC_CREAT | IPC_EXCL | 0600));
  TRY(shmget(key, 5000, IPC_CREAT | IPC_EXCL | 0600));
  TRY(shmget(key, 5001, 0));
  SHOW(shmget(key, 0, 0) == id);
  TRY(shmat(-1, NULL, 0));
  TRY(shmat(id, (void *)1, 0));
  TRY(shmat(id, NULL, SHM_REMAP));
  char *p = shmat(id, NULL, 0);
  TRY(shmat(id, p, 0));
  strcpy(p + 4500, "kept");
  SHOW(shmdt(p + 4096));
  SHOW(shmdt(p));
  SHOW(shmdt(p));
  SHOW(attachments(id));
  SHOW(shmat(id, p + 1, SHM_RND) == p);
  SHOW(end_of(CHILD(char *q = shmat(id, NULL, 0); puts(q + 4500), *q = attachments(id))) + *p);
  char *seen = shmat(id, NULL, SHM_RDONLY);
  SHOW(mprotect(seen, 4096, PROT_WRITE));
  SHOW(*seen + shmdt(seen));
  SHOW(shmctl(id, IPC_STAT, BAD));
  SHOW(shmctl(id, 99, &status));
  SHOW(shmctl(id, IPC_STAT, &status));
  status.shm_perm.mode = 0640;
  SHOW(shmctl(id, IPC_SET, &status) + shmctl(id, IPC_RMID, NULL) + shmctl(id, IPC_STAT, &status));
  printf("%o %zu %d %d\n", status.shm_perm.mode, status.shm_segsz, status.shm_cpid == getpid(), status.shm_perm.uid == geteuid());
  TRY(shmget(key, 0, 0));
  SHOW(attachments(id) + *p);
  SHOW(munmap(p, 8192));
  SHOW(attachments(id));
}

static int change(int id, int index, int amount, int flags) {
  return semop(id, &(struct sembuf){index, amount, flags}, 1);
}

static void nothing(int signal) { (void)signal; }

static void semaphores(key_t key) {
  struct semid_ds status;
  unsigned short values[] = {1, 0, 32767};
  TRY(semget(IPC_PRIVATE, 0, 0600));
  TRY(semget(IPC_PRIVATE, -1, 0600));
  int id = TRY(semget(key, 3, IPC_CREAT | 0600));
  TRY(semget(key, 4, 0));
  SHOW(semctl(id, 0, SETALL, values));
  SHOW(semctl(id, 3, GETVAL));
  SHOW(semctl(id, 0, SETVAL, 40000));
  SHOW(change(id, 3, 1, 0));
  SHOW(change(id, 2, 1, 0));
  SHOW(change(id, 0, 0, IPC_NOWAIT));
  SHOW(semop(id, BAD, 1));
  SHOW(semop(id, BAD, 0));
  struct sembuf both[] = {{0, -1, 0}, {1, -1, 0}};
  SHOW(semtimedop(id, both, 2, &(struct timespec){0, 1000000}));
  SHOW(semctl(id, 0, GETVAL));

  pid_t child = CHILD(_exit(semop(id, both, 2)));
  until_asleep(child);
  printf("%d %d\n", semctl(id, 1, GETNCNT), semctl(id, 1, GETZCNT));
  SHOW(change(id, 1, 1, 0) + end_of(child));
  SHOW(semctl(id, 0, GETPID) == child);
  SHOW(end_of(CHILD(change(id, 2, -7, SEM_UNDO), change(id, 1, 2, 0), change(id, 0, 3, SEM_UNDO), semctl(id, 0, SETVAL, 5))));
  SHOW(semctl(id, 0, GETALL, values) + semctl(id, 0, IPC_STAT, &status));
  printf("%d %d %d %ld %d\n", values[0], values[1], values[2], status.sem_nsems, status.sem_otime != 0);

  signal(SIGUSR1, nothing);
  until_asleep(child = CHILD(change(id, 0, 0, 0), _exit(errno)));
  SHOW(kill(child, SIGUSR1) + end_of(child));
  until_asleep(child = CHILD(change(id, 0, -9, 0), _exit(errno)));
  SHOW(semctl(id, 0, IPC_RMID) + end_of(child));
  SHOW(change(id, 0, 1, 0));
}

int main(void) {
  segments(0x53570000 + getpid());
  semaphores(0x53570000 + getpid());
}
