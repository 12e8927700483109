- op : argmax(arg_max)
  scalar :
    axis :
      support_tensor : true
